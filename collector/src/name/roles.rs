//! What a frame says about a wait that it is a part of.

use flamekeep_profile::{Frame, FrameKind};

use crate::sample::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A well-known function in which threads wait in this way.
    Waits(State),
    /// The C library's condition variables and joins, which musl's system call does not tell from its mutexes.
    NativeCondition,
    /// Any other of the kernel, a standard library or a runtime.
    Library,
    Program {
        /// Whether its name says that it takes a lock or a connection.
        acquires: bool,
        /// Under a runtime, such a frame is of an extension, and not of the program.
        is_in_shared_library: bool,
        is_inlined: bool,
    },
}

/// How the names start, without `java.util.concurrent.`, and with spaces between.
const WAITS: [(State, &str); 6] = [
    (
        State::Idle,
        "ThreadPoolExecutor.getTask ForkJoinPool.awaitWork ForkJoinPool.runWorker java.lang.ref. \
         java.util.TimerThread.mainLoop jdk.internal.misc.Signal sun.nio.ch.NioSocketImpl.accept \
         sun.nio.ch.ServerSocketChannelImpl.accept java.net.ServerSocket.accept sun.nio.fs.AbstractWatchService. \
         org.apache.tomcat.util.threads.TaskQueue. org.apache.catalina.core.StandardServer.await \
         org.eclipse.jetty.util.thread.QueuedThreadPool$Runner.idleJobPoll \
         org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread. \
         io.netty.util.concurrent.SingleThreadEventExecutor.takeTask \
         io.netty.util.HashedWheelTimer$Worker.waitForNextTick \
         concurrent.futures.thread._worker threading._shutdown socket.socket.accept socket.accept \
         socketserver.BaseServer.serve_forever socketserver.serve_forever \
         http.server.BaseHTTPRequestHandler.handle_one_request http.server.handle_one_request \
         gunicorn.workers.sync.SyncWorker.wait gunicorn.workers.sync.wait \
         gunicorn.arbiter.Arbiter.sleep gunicorn.arbiter.sleep \
         TCPServer#accept UNIXServer#accept Socket#accept Puma::ThreadPool#spawn_thread Puma::Server#handle_servers \
         runtime.futexsleep runtime.usleep runtime.netpoll runtime.notesleep runtime.sysmon \
         tokio::runtime::scheduler::multi_thread::park:: rayon_core::sleep::",
    ),
    (State::Sleep, "java.lang.Thread.sleep Kernel#sleep pg_sleep"),
    (
        State::Lock,
        "locks.ReentrantLock. locks.ReentrantReadWriteLock locks.StampedLock. Semaphore. FutureTask.get \
         CompletableFuture.get CompletableFuture.join ForkJoinTask.get ForkJoinTask.join \
         ArrayBlockingQueue.put LinkedBlockingQueue.put \
         threading.Semaphore. threading.acquire concurrent.futures._base. queue.Queue.put queue.put \
         Thread::Mutex#lock Thread::Mutex#synchronize Monitor#enter Monitor#synchronize Thread::SizedQueue#push \
         pthread_mutex_ pthread_rwlock_ std::sys::sync::mutex:: std::sys::sync::rwlock:: \
         parking_lot::raw_mutex:: parking_lot::raw_rwlock:: \
         ProcSleep ProcWaitForSignal ConditionVariableSleep ConditionVariableTimedSleep gather_readnext",
    ),
    (
        State::Condition,
        "java.lang.Object.wait locks.LockSupport.park \
         threading.Condition.wait threading.wait threading.Thread.join threading.join \
         Thread::Queue#pop Thread::SizedQueue#pop Thread::ConditionVariable#wait Thread#join Thread#value \
         tokio::runtime::park::CachedParkThread",
    ),
    (State::Network, "curl_easy_perform SyncRepWaitForLSN secure_write"),
    (State::Other, "node::SyncProcessRunner subprocess. Open3."),
];

/// How the names start of the binaries, packages and functions that are not the program's own.
const LIBRARY_MODULES: &str = "libc.so libc- libpthread ld-musl ld-linux libstdc++ libc++ libjvm.so libjli.so \
    libjava.so libnio.so libnet.so libnode libuv.so libruby libgomp";
const LIBRARY_FUNCTIONS: &str = "java. jdk. sun. threading. queue. selectors. socket. ssl. runtime. Kernel# IO# \
    Thread:: std:: core:: <std:: <core:: <alloc:: crossbeam_channel:: parking_lot node:: v8:: uv_ __ _start \
    tokio::runtime:: WaitEventSetWait WaitLatch";

impl Role {
    pub fn of(frame: &Frame) -> Self {
        let starts = |text: &str, starts: &str| starts.split(' ').any(|start| text.starts_with(start));
        let short_name = frame.name.strip_prefix("java.util.concurrent.").unwrap_or(&frame.name);
        // A method of Rust's starts with its type in angle brackets.
        let short_name = short_name.trim_start_matches('<');
        // A Ruby block counts as its method.
        let short_name = short_name.rsplit_once(" in ").map_or(short_name, |(_, method)| method);
        // A Python script's own functions are in `__main__`.
        let is_library = starts(&frame.name, LIBRARY_FUNCTIONS) && !frame.name.starts_with("__main__.");
        match WAITS.iter().find(|(_, names)| starts(short_name, names)) {
            _ if matches!(frame.kind, FrameKind::Kernel | FrameKind::Thread | FrameKind::Marker) => {
                Self::Library
            }
            Some(&(state, _)) => Self::Waits(state),
            None if starts(&frame.name, "pthread_cond_ pthread_join") => Self::NativeCondition,
            None if is_library || &*frame.module == Frame::KERNEL_MODULE => Self::Library,
            None if starts(&frame.module, LIBRARY_MODULES) || frame.name.contains("$$Lambda") => {
                Self::Library
            }
            None => {
                let own_name = frame.name.rsplit(['.', ':', '#']).next().unwrap_or_default();
                let name = own_name.to_lowercase().replace("block", "").replace("clock", "");
                Self::Program {
                    acquires: ["lock", "acquire", "borrow", "conn"].iter().any(|it| name.contains(it)),
                    is_inlined: frame.source.as_ref().is_some_and(|source| source.is_inlined),
                    is_in_shared_library: frame.module.ends_with(".so") || frame.module.contains(".so."),
                }
            }
        }
    }
}
