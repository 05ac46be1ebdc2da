# work > light (a quarter of the time) and heavy (the rest). Usage: julia shares.jl SECONDS
@inline function spin(units, state)
    for left in 1:(units * 250_007)
        state = state * state + left
    end
    return state
end

@noinline light(state) = spin(1, state)
@noinline heavy(state) = spin(3, state)

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

@noinline function work(seconds)
    state, stop = 3, cpu_seconds() + seconds
    while cpu_seconds() < stop
        state = heavy(light(state))
    end
    return state
end

work(parse(Float64, ARGS[1]))
println("done")
