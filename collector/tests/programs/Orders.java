import java.lang.management.ManagementFactory;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.management.ObjectName;

/** Orders MILLISECONDS: formats, sorts and groups, and writes a perf map as it goes. */
public class Orders {
    static int sortOrders(int seed) {
        return IntStream.range(0, 5000)
                .mapToObj(index -> "order " + (index * 7919 + seed) % 5003)
                .sorted()
                .collect(Collectors.groupingBy(String::length))
                .size();
    }

    public static void main(String[] arguments) throws Exception {
        var commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        long end = Long.parseLong(arguments[0]) * 1_000_000;
        for (int seed = 0; ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end; seed++) {
            sortOrders(seed);
            // What `jcmd PID Compiler.perfmap` does.
            if (seed >= 16 && Integer.bitCount(seed) == 1) {
                ManagementFactory.getPlatformMBeanServer().invoke(commands, "compilerPerfmap", null, null);
            }
        }
    }
}
