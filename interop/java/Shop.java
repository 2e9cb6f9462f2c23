import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** A service that Pyroscope's Java agent profiles. */
public class Shop {
    static volatile byte[] kept;

    public static void main(String[] arguments) throws InterruptedException {
        ProfilerSdk sdk = new ProfilerSdk();
        // The agent does not sample while it writes a window, which on a busy machine takes seconds.
        for (int round = 0; round < 8; round++) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("endpoint", "checkout"), Shop::slow_checkout);
            sdk.setTracingContext(0xf0f067aa0ba902b7L, 0);
            fast_lookup();
            sdk.setTracingContext(0, 0);
            contend();
        }
        // Until the last window has gone.
        Thread.sleep(4000);
    }

    // The names are those of the same functions in the other languages.
    static void slow_checkout() {
        burn(600);
    }

    static void fast_lookup() {
        burn(300);
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(Shop::allocate);
        synchronized (Shop.class) {
            waiter.start();
            Thread.sleep(100);
        }
        waiter.join();
    }

    static synchronized void allocate() {
        for (int order = 0; order < 10_000; order++) {
            kept = new byte[1000];
        }
    }

    static void burn(long milliseconds) {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end; ) {}
    }
}
