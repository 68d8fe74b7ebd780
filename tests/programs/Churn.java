import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;

/**
 * Keeps a JVM in the states that endanger a profiler: it allocates, loads and unloads classes,
 * deoptimises, throws, and starts threads. Usage: Churn SECONDS. It prints "ready", and at the end
 * how many classes were unloaded. A wrong result ends it with status 1.
 */
public class Churn {
    /** Loaded afresh for each round, so that its compiled code is thrown away with its loader. */
    public static class Plugin implements LongUnaryOperator {
        static class Shape {
            long sides() {
                return 3;
            }
        }

        static class Square extends Shape {
            @Override
            long sides() {
                return 4;
            }
        }

        static long count(Shape shape, long rounds) {
            long sum = 0;
            for (long i = 0; i < rounds; i++)
                sum += i == 150_001 ? rare(shape) : shape.sides();
            return sum;
        }

        static long rare(Shape shape) {
            return shape.sides();
        }

        /** The first call meets a branch never taken, and the second a subclass never seen. */
        @Override
        public long applyAsLong(long rounds) {
            return count(new Shape(), rounds) + count(square(), rounds);
        }

        static Shape square() {
            return (Shape) (Object) new Square();
        }
    }

    static class Loader extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Churn$Plugin"))
                return super.loadClass(name, resolve);
            try (InputStream file = Churn.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = file.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException error) {
                throw new ClassNotFoundException(name, error);
            }
        }
    }

    interface Chore {
        void run() throws Exception;
    }

    static void check(boolean isRight) {
        if (!isRight)
            throw new AssertionError("a wrong result");
    }

    static void allocate() {
        Map<String, List<int[]>> map = new HashMap<>();
        for (int i = 0; i < 20_000; i++)
            map.computeIfAbsent("key" + i % 500, key -> new ArrayList<>()).add(new int[i % 100]);
        check(map.values().stream().mapToInt(List::size).sum() == 20_000);
    }

    static void reload() throws Exception {
        Object plugin = new Loader().loadClass("Churn$Plugin").getConstructor().newInstance();
        check(((LongUnaryOperator) plugin).applyAsLong(400_000) == 7 * 400_000);
    }

    static int descend(int depth) {
        if (depth == 0)
            throw new IllegalStateException();
        return descend(depth - 1) + 1;
    }

    static void unwind() {
        for (int depth = 0; depth < 200; depth++) {
            try {
                check(descend(depth) < 0);
            } catch (IllegalStateException expected) {
                continue;
            }
        }
    }

    static void spawn() throws Exception {
        Thread thread = new Thread(Churn::unwind);
        thread.start();
        thread.join();
    }

    static void repeat(Chore chore) {
        Thread thread = new Thread(() -> {
            try {
                for (;;)
                    chore.run();
            } catch (Throwable error) {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) throws Exception {
        repeat(Churn::allocate);
        repeat(Churn::reload);
        repeat(Churn::spawn);
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        do {
            Thread.sleep(500);
            System.gc();
        } while (System.nanoTime() < end);
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
