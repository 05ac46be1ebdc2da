// Two classes of one shape are loaded, compiled and unloaded by turns, so that each gets the memory that the other has
// just left. withNorth only ever runs North, and withSouth South. Usage: java Churn SECONDS
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

public class Churn {
    static Object litter;

    public static class North implements LongUnaryOperator {
        public long applyAsLong(long state) { return leaf(state) + 1; }

        static long leaf(long state) {
            for (int left = 300; left > 0; left--) state = state * state + left;
            return state;
        }
    }

    public static class South implements LongUnaryOperator {
        public long applyAsLong(long state) { return leaf(state) + 1; }

        static long leaf(long state) {
            for (int left = 300; left > 0; left--) state = state * state + left;
            return state;
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator make(String name) throws Exception {
            byte[] code = Files.readAllBytes(Paths.get(name + ".class"));
            return (LongUnaryOperator) defineClass(name, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static long run(LongUnaryOperator work, int laps) {
        long state = 3;
        for (int lap = 0; lap < laps; lap++) {
            state = work.applyAsLong(state);
            litter = new long[64];
        }
        return state;
    }

    static long withNorth(int laps) throws Exception { return run(new Loader().make("Churn$North"), laps); }

    static long withSouth(int laps) throws Exception { return run(new Loader().make("Churn$South"), laps); }

    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int turn = 0; System.nanoTime() < end; turn++) {
            int laps = 400 << turn / 2 % 11;
            litter = turn % 2 == 0 ? withNorth(laps) : withSouth(laps);
            System.gc();
        }
    }
}
