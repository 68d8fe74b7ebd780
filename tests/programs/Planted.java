import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends three quarters of its thread's CPU time in heavy() and one in light(), which are small
 * enough to be inlined. Usage: Planted SECONDS [wait]. With "wait" it runs one such burst for each
 * byte of input. It prints "ready" once it is warm, and its thread's CPU time after a burst.
 */
public class Planted {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static long rounds = 500;
    static long sink;

    static long mix(long value) {
        for (long i = 0; i < rounds; i += value == 0 ? 2 : 1)
            value = (value ^ value >>> 29) * 0xbf58476d1ce4e5b9L + i;
        return value;
    }

    static long heavy(long value) {
        return mix(value); // HEAVY CALL
    }

    static long light(long value) {
        return mix(value);
    }

    static long either(boolean isHeavy, long value) {
        return isHeavy ? heavy(value) : light(value);
    }

    static void spin(boolean isHeavy, long endNs) {
        while (THREADS.getCurrentThreadCpuTime() < endNs) {
            for (int i = 0; i < 200; i++)
                sink = either(isHeavy, sink + 1);
        }
    }

    static void steady(double seconds) {
        long startNs = THREADS.getCurrentThreadCpuTime();
        spin(true, startNs + (long) (seconds * 0.75e9));
        spin(false, startNs + (long) (seconds * 1e9));
        System.out.println(THREADS.getCurrentThreadCpuTime() - startNs);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 200; i++)
            spin(i % 2 == 0, THREADS.getCurrentThreadCpuTime() + 1_000_000);
        System.out.println("ready");
        double seconds = Double.parseDouble(arguments[0]);
        if (arguments.length == 1)
            steady(seconds);
        while (arguments.length > 1 && System.in.read() >= 0)
            steady(seconds);
    }
}
