package shop;

import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongUnaryOperator;
import javax.tools.ToolProvider;

/** Shapes CASE SECONDS: runs one method of this class over and over, for so much of its thread's CPU time. */
public class Shapes {
    static volatile long sink;
    static Object[] kept = new Object[200_000];
    static long[] numbers = new long[4096];
    static String[] arguments;

    public static void main(String[] given) throws Exception {
        arguments = given;
        long end = cpuTime() + (long) (Double.parseDouble(given[1]) * 1e9);
        if (given[0].equals("waiting")) {
            waiting();
        } else if (given[0].equals("virtual")) {
            virtual();
        }
        while (cpuTime() < end) {
            run(given[0]);
        }
    }

    static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void run(String name) throws Exception {
        switch (name) {
            case "split": sink = Cart.price(sink); break;
            case "calls": calls(); break;
            case "inlined": inlined(); break;
            case "copy": copy(); break;
            case "throwing": throwing(); break;
            case "jni": jni(); break;
            case "collect": collect(); break;
            case "deoptimise": deoptimise(); break;
            case "reuse": asRed(); asTan(); break;
            case "compiler": compiler(); break;
            default: throw new IllegalArgumentException(name);
        }
    }

    static long spin(long value, int rounds) {
        for (long round = 0; round < rounds; round++) {
            value = (value ^ value >>> 7) * 6364136223846793005L + round;
        }
        return value;
    }

    static class Cart {
        static long price(long value) {
            int rounds = 20_000 + (int) (value >>> 47); // varies, so as not to keep step with the samples
            value = spin(value, 3 * rounds); // three quarters
            return spin(value, rounds); // one quarter
        }
    }

    // Calls so short that most samples are in a prologue, an epilogue, or the code between two methods.
    interface Step {
        long take(long value);
    }

    static class One implements Step {
        public long take(long value) { return one(value, 1, 2, 3, 4, 5, 6, 7) + 1; }
    }

    static class Two implements Step {
        public long take(long value) { return two(value) + 2; }
    }

    static long one(long a, long b, long c, long d, long e, long f, long g, long h) { return a + h; }

    static long two(long value) { return value * 3; }

    static long three(long value) { return value ^ 5; }

    static void calls() {
        Step[] steps = {new One(), new Two(), Shapes::three};
        long value = 0;
        for (int round = 0; round < 30_000; round++) {
            value = steps[round % 3].take(value);
        }
        sink = value;
    }

    static void inlined() {
        for (int round = 0; round < 5000; round++) {
            outer();
        }
    }

    static void outer() { inner(); }

    static void inner() { sink = spin(sink, 200); } // inlined twice

    static void copy() {
        for (int round = 0; round < 5000; round++) {
            shift();
        }
    }

    static void shift() { System.arraycopy(numbers, 1, numbers, 0, numbers.length - 1); }

    static void throwing() {
        for (int round = 0; round < 1000; round++) {
            try {
                pass();
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    static void pass() { fail(); }

    static void fail() { throw new IllegalStateException(); }

    static native long viaC(long value);

    static long calledBack(long value) { return spin(value, 2000); }

    static void jni() {
        System.loadLibrary("shapes");
        for (int round = 0; round < 1000; round++) {
            sink = viaC(sink);
        }
    }

    static void collect() {
        for (int round = 0; round < 100_000; round++) {
            replace(round);
        }
    }

    static void replace(int round) { kept[(int) (sink++ * 7919 % kept.length)] = new long[round % 32]; }

    /** A class that nothing else refers to, so that the next collection unloads it. */
    static LongUnaryOperator load(String name) throws Exception {
        try (InputStream file = Shapes.class.getResourceAsStream("Shapes$" + name + ".class")) {
            byte[] bytes = file.readAllBytes();
            class Loader extends ClassLoader {
                final Class<?> defined = defineClass(null, bytes, 0, bytes.length);
            }
            return (LongUnaryOperator) new Loader().defined.getConstructor().newInstance();
        }
    }

    // These two are alike in all but their names, so each fits exactly where the other was.
    public static class Red implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (long round = 0; round < 2000; round++) value = (value ^ value >>> 7) * 31 + round;
            return value;
        }
    }

    public static class Tan implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (long round = 0; round < 2000; round++) value = (value ^ value >>> 7) * 31 + round;
            return value;
        }
    }

    static void asRed() throws Exception {
        use(load("Red"));
        System.gc();
    }

    static void asTan() throws Exception {
        use(load("Tan"));
        System.gc();
    }

    static void use(LongUnaryOperator operator) {
        for (long end = cpuTime() + 60_000_000; cpuTime() < end; ) {
            for (int round = 0; round < 50; round++) sink = operator.applyAsLong(sink);
        }
    }

    /** Is compiled with no subclass. Loading one deoptimises its frames, which go on waiting for their callee. */
    public static class Base implements LongUnaryOperator {
        public long applyAsLong(long value) { return hook(value) + 1; }

        public long hook(long value) { return value < 0 ? invalidate() : value; }

        public long invalidate() {
            try {
                Class.forName("shop.Shapes$Derived", true, getClass().getClassLoader());
            } catch (ClassNotFoundException error) {
                throw new AssertionError(error);
            }
            return afterwards();
        }
    }

    public static class Derived extends Base {
        public long hook(long value) { return 0; }
    }

    static long afterwards() {
        while (cpuTime() < Double.parseDouble(arguments[1]) * 1e9) sink = spin(sink, 1_000_000);
        return 0;
    }

    static long waitFor(Base base, long value) { return base.hook(value) + 1; } // deoptimised here

    static void deoptimise() {
        Base base = new Base();
        for (int round = 0; round < 50_000; round++) sink = waitFor(base, round);
        sink = waitFor(base, -1);
    }

    static void compiler() {
        ToolProvider.getSystemJavaCompiler().run(null, null, null, "-Xprint", "java.util.concurrent.ConcurrentHashMap");
    }

    static void virtual() throws Exception {
        var threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int task = 0; task < 300; task++) {
            CompletableFuture.runAsync(Shapes::task, threads).join();
        }
        System.exit(0);
    }

    static void task() {
        sink = Cart.price(sink);
        Thread.yield();
        resumed();
    }

    static void resumed() { sink = Cart.price(sink); }

    @SuppressWarnings("deprecation")
    static void waiting() throws Exception {
        Thread worker = new Thread(() -> { while (true) sink = Cart.price(sink); });
        worker.setDaemon(true);
        worker.start();
        while (sink == 0) Thread.sleep(10);
        System.out.println("ready");
        System.in.read();
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getThreadCpuTime(worker.getId()) + 500_000_000;
        while (threads.getThreadCpuTime(worker.getId()) < end) Thread.sleep(50);
        System.exit(0);
    }
}
