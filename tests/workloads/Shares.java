// work > light (a quarter of the time) and heavy (the rest). Usage: java Shares SECONDS
public class Shares {
    static long light(long state) {
        for (int left = 250007; left > 0; left--) state = state * state + left;
        return state;
    }

    static long heavy(long state) {
        for (int left = 750021; left > 0; left--) state = state * state + left;
        return state;
    }

    static long work(double seconds) {
        long state = 3;
        for (double laps = seconds * 750; laps > 0; laps--) state = heavy(light(state));
        return state;
    }

    public static void main(String[] arguments) {
        System.out.println(work(Double.parseDouble(arguments[0])) == 1 ? "" : "done");
    }
}
