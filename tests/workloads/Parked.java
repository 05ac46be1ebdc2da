// Threads that wait for good, under frames of every kind. It prints "ready" once they all do.
// Usage: java Parked [LIBRARY], where LIBRARY is built from parked_jni.c.
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

public class Parked {
    static final CountDownLatch WARM = new CountDownLatch(3);

    static void rest() {
        WARM.countDown();
        for (;;) LockSupport.park();
    }

    static void stay() {
        try {
            Thread.sleep(3600000);
        } catch (InterruptedException woken) {
            throw new IllegalStateException(woken);
        }
    }

    // Its callers stay compiled only if this is not inlined.
    static void restIf(long left) {
        if (left == 0) rest();
    }

    static long inner(long lap, long last) {
        restIf(last - lap);
        return lap * 31;
    }

    static long middle(long lap, long last) { return inner(lap, last) + 1; }

    static long outer(long lap, long last) { return middle(lap, last) ^ lap; }

    static void hot() {
        long sum = 0;
        for (long lap = 0; sum >= 0; lap++) sum += outer(lap, 30000000);
    }

    static int down(int depth, boolean stops) {
        if (depth == 0 && stops) rest();
        return depth == 0 ? 0 : down(depth - 1, stops) + 1;
    }

    static void deep() {
        for (int lap = 0; lap < 20000; lap++) down(40, false);
        down(40, true);
    }

    static void lockBoth(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            both.countDown();
            while (both.getCount() > 0) Thread.yield();
            synchronized (second) {
                stay();
            }
        }
    }

    static class Slow {
        static {
            stay();
        }
    }

    public static void reflected() throws ClassNotFoundException { Class.forName("Parked$Slow"); }

    static void reflect() {
        try {
            Parked.class.getMethod("reflected").invoke(null);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    static void listen() {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            server.accept();
        } catch (IOException failure) {
            throw new IllegalStateException(failure);
        }
    }

    static native void throughC(int depth);

    static void fromC(int depth) { throughC(depth - 1); }

    static void start(String name, Runnable work) { new Thread(work, name).start(); }

    public static void main(String[] arguments) throws InterruptedException {
        Object left = new Object();
        Object right = new Object();
        CountDownLatch both = new CountDownLatch(2);
        start("parked-in-a-deadlock-left", () -> lockBoth(left, right, both));
        start("parked-in-a-deadlock-right", () -> lockBoth(right, left, both));
        start("parked-under-inlined-methods", Parked::hot);
        start("parked-under-compiled-recursion", Parked::deep);
        start("parked-in-a-class-initialiser", Parked::reflect);
        start("parked-at-a-socket \u00e9\u4e16", Parked::listen);
        start("parked-in-a-stream", () -> Stream.of(1).map(each -> each + 1).forEach(each -> rest()));
        if (arguments.length > 0) {
            System.load(arguments[0]);
            start("parked-between-java-and-c", () -> throughC(2));
        }
        WARM.await();
        Thread.sleep(200);
        System.out.println("ready");
        stay();
    }
}
