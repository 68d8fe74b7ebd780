/**
 * Works on a virtual thread, first with all its frames on the stack and then after a sleep, from
 * which it gets back only the innermost. It needs Java 21, but compiles for 11.
 */
public class Virtual {
    static long sink;

    static void work() {
        for (long i = 0; i < 40_000_000; i++)
            sink = (sink ^ sink >>> 29) * 0xbf58476d1ce4e5b9L + i;
    }

    static void inner() throws InterruptedException {
        work();
        Thread.sleep(1);
        work();
    }

    static void middle() throws InterruptedException {
        inner();
    }

    static void outer() {
        try {
            middle();
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task = Virtual::outer;
        Object thread = Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        ((Thread) thread).join();
    }
}
