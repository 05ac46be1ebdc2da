// main > outer > Step.take, through an interface with three classes, in a loop that is compiled while it runs.
// Usage: java Calls SECONDS
public class Calls {
    interface Step {
        long take(long state);
    }

    static class Square implements Step {
        public long take(long state) { return state * state + 1; }
    }

    static class Shift implements Step {
        public long take(long state) { return state ^ (state >>> 7); }
    }

    static class Fail implements Step {
        public long take(long state) {
            if (state % 4096 == 0) throw new IllegalStateException();
            return state + 3;
        }
    }

    static final Step[] STEPS = {new Square(), new Shift(), new Fail()};

    static long outer(long state) {
        for (Step step : STEPS) state = step.take(state);
        return state;
    }

    public static void main(String[] arguments) {
        long state = 3;
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (long lap = 0; lap % 100000 != 0 || System.nanoTime() < end; lap++) {
            try {
                state = outer(state + lap);
            } catch (IllegalStateException failure) {
                state++;
            }
        }
        System.out.println(state == 1 ? "" : "done");
    }
}
