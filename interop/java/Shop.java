import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** A service that Pyroscope's Java agent profiles. */
public class Shop {
    public static void main(String[] arguments) throws InterruptedException {
        Pyroscope.LabelsWrapper.run(new LabelsSet("endpoint", "checkout"), Shop::slow_checkout);
        fast_lookup();
        // Until the last window has gone.
        Thread.sleep(4000);
    }

    // The names are those of the same functions in the other languages.
    static void slow_checkout() {
        burn(2000);
    }

    static void fast_lookup() {
        burn(1000);
    }

    static void burn(long milliseconds) {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end; ) {}
    }
}
