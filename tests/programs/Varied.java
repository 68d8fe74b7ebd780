package shop.till;

import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Spends SECONDS of CPU time in each of several kinds of frame, and sleeps for as long. */
public class Varied {
    static long phaseNs;
    static int sink;

    static void repeat(Runnable work) {
        long endNs = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + phaseNs;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < endNs)
            work.run();
    }

    /** In a library, through JNI. */
    static void compress() {
        byte[] input = new byte[1 << 16];
        new Random(1).nextBytes(input);
        repeat(() -> {
            Deflater deflater = new Deflater();
            deflater.setInput(input);
            deflater.finish();
            sink += deflater.deflate(new byte[1 << 17]);
            deflater.end();
        });
    }

    /** In prologues, epilogues and dispatch stubs. Each step has only the one before as caller. */
    static class Steps {
        static final IntUnaryOperator[] FIRST = {new A(), new B(), new C()};
        static final IntUnaryOperator[] SECOND = {new X(), new Y(), new Z()};

        static class A implements IntUnaryOperator {
            public int applyAsInt(int n) { return SECOND[n / 3 % 3].applyAsInt(n) + 1; }
        }
        static class B implements IntUnaryOperator {
            public int applyAsInt(int n) { return SECOND[n / 3 % 3].applyAsInt(n) + 2; }
        }
        static class C implements IntUnaryOperator {
            public int applyAsInt(int n) { return SECOND[n / 3 % 3].applyAsInt(n) + 3; }
        }
        static class X implements IntUnaryOperator {
            public int applyAsInt(int n) { return n + 4; }
        }
        static class Y implements IntUnaryOperator {
            public int applyAsInt(int n) { return n + 5; }
        }
        static class Z implements IntUnaryOperator {
            public int applyAsInt(int n) { return n + 6; }
        }

        static void take() {
            for (int n = 0; n < 30_000; n++)
                sink += FIRST[n % 3].applyAsInt(n);
        }
    }

    static void dispatch() {
        repeat(Steps::take);
    }

    /** Called by the JVM's own code, which was called by Java code. */
    static class Late {
        static int value;
        static {
            größe𝛑(40);
        }
    }

    static void größe𝛑(int depth) {
        if (depth > 1)
            größe𝛑(depth - 1);
        else
            repeat(Steps::take);
    }

    static void nap() throws InterruptedException {
        Thread.sleep(phaseNs / 1_000_000); // THE SLEEP
    }

    public static void main(String[] arguments) throws Exception {
        phaseNs = (long) (Double.parseDouble(arguments[0]) * 1e9);
        compress();
        dispatch();
        sink += Late.value;
        nap();
    }
}
