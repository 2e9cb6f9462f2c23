import java.lang.management.ManagementFactory;

/** Busy SECONDS: uses that much CPU time, in a program that has no profiler of its own. */
public class Busy {
    static volatile long kept;

    public static void main(String[] arguments) {
        slow_checkout(Long.parseLong(arguments[0]));
    }

    static void slow_checkout(long seconds) {
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < seconds * 1_000_000_000) {
            price(500_000);
        }
    }

    static void price(long items) {
        for (; items > 0; items--) {
            kept += items * items % 7;
        }
    }
}
