%% Spends its time in compiled code, under callers that are not tail calls.
-module(hot_loop).
-export([main/0]).

fibonacci(N) when N < 2 -> N;
fibonacci(N) -> fibonacci(N - 1) + fibonacci(N - 2).

work() -> [fibonacci(32) + length(lists:sort([N * 7919 rem 1009 || N <- lists:seq(1, 20000)])) || _ <- lists:seq(1, 50)].

main() ->
    work(),
    io:format("done~n"),
    halt().
