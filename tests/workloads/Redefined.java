// Two classes of one shape are redefined by turns, as an agent does, so that each gets the memory of the other's old
// methods. Usage: java -javaagent:JAR Redefined, where the jar's Premain-Class is this.
import java.lang.instrument.Instrumentation;

public class Redefined {
    static Instrumentation agent;
    static long state;

    static class East {
        static void first() { for (int left = 60000; left > 0; left--) state = state * state + left; }

        static void second() { for (int left = 60000; left > 0; left--) state = state * state + left; }

        static void both() { first(); second(); }
    }

    static class West {
        static void first() { for (int left = 60000; left > 0; left--) state = state * state + left; }

        static void second() { for (int left = 60000; left > 0; left--) state = state * state + left; }

        static void both() { first(); second(); }
    }

    static void toEast() { East.both(); }

    static void toWest() { West.both(); }

    public static void premain(String options, Instrumentation given) { agent = given; }

    public static void main(String[] arguments) throws Exception {
        for (int turn = 0; turn < 8; turn++) {
            for (int lap = 0; lap < 600; lap++) {
                toEast();
                toWest();
            }
            agent.retransformClasses(turn % 2 == 0 ? East.class : West.class);
            System.gc();
            System.gc();
        }
    }
}
