import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends three quarters of its thread's CPU time in heavy() and one in light(), which are small
 * enough to be inlined. Usage: Planted SECONDS [wait]. With "wait" it runs one such burst for each
 * byte of input. It prints "ready" once it is warm, and its thread's CPU time after a burst.
 */
public class Planted {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static long sink;

    static long mix(long value, int rounds) {
        for (int i = 0; i < rounds; i++)
            value = (value ^ value >>> 29) * 0xbf58476d1ce4e5b9L + i;
        return value;
    }

    static long heavy(long value) {
        return mix(value, 3000); // HEAVY CALL
    }

    static long light(long value) {
        return mix(value, 1000);
    }

    static long both(long value) {
        return light(heavy(value));
    }

    static void spin(double seconds) {
        long end = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 1000; i++)
                sink = both(sink + 1);
        }
    }

    static void warm() {
        spin(0.3);
    }

    static void steady(double seconds) {
        long start = THREADS.getCurrentThreadCpuTime();
        spin(seconds);
        System.out.println(THREADS.getCurrentThreadCpuTime() - start);
    }

    public static void main(String[] arguments) throws Exception {
        warm();
        System.out.println("ready");
        double seconds = Double.parseDouble(arguments[0]);
        if (arguments.length == 1)
            steady(seconds);
        while (arguments.length > 1 && System.in.read() >= 0)
            steady(seconds);
    }
}
