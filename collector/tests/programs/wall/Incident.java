import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.ReentrantLock;

/** Four threads serve requests, and hold a lock across a slow call. Eight more have nothing to do. */
public class Incident {
    static final ReentrantLock prices = new ReentrantLock();
    static Socket near;

    static Void backend(Socket far) throws Exception {
        while (far.getInputStream().read() >= 0) {
            Thread.sleep(20);
            far.getOutputStream().write(0);
        }
        return null;
    }

    static void fetchRates() throws Exception {
        near.getOutputStream().write(0);
        near.getInputStream().read();
    }

    static void priceCart(boolean usesMonitor) throws Exception {
        if (usesMonitor) {
            synchronized (prices) {
                fetchRates();
            }
        } else {
            prices.lock();
            fetchRates();
            prices.unlock();
        }
    }

    public static void main(String[] arguments) throws Exception {
        var listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        near = new Socket(listener.getInetAddress(), listener.getLocalPort());
        var far = listener.accept();
        var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(13);
        pool.prestartAllCoreThreads();
        pool.submit(() -> backend(far));
        Callable<Void> serve = () -> {
            while (true) priceCart(arguments[0].equals("monitor"));
        };
        for (int count = 0; count < 4; count++) pool.submit(serve);
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
