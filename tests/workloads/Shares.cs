// work > light (a quarter of the time) and heavy (the rest). Usage: dotnet Shares.dll SECONDS
using System.Runtime.CompilerServices;

class Shares
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long light(long state)
    {
        for (int left = 250007; left > 0; left--) state = state * state + left;
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long heavy(long state)
    {
        for (int left = 750021; left > 0; left--) state = state * state + left;
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long work(double seconds)
    {
        long state = 3;
        for (double laps = seconds * 750; laps > 0; laps--) state = heavy(light(state));
        return state;
    }

    static void Main(string[] arguments) =>
        System.Console.WriteLine(work(double.Parse(arguments[0])) == 1 ? "" : "done");
}
