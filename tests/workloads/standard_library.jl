# Makes Julia compile and run much of its standard library.
using Dates, LinearAlgebra, Markdown, Random, Serialization, SparseArrays, TOML

function documents()
    page = Markdown.parse(repeat("# Title\n\nSome *text*, `code` and a [link](here).\n\n- one\n- two\n\n", 500))
    table = Dict(string(Date(2000) + Day(n)) => Dict("values" => rand(1:99, 8)) for n in 1:2000)
    stream = IOBuffer()
    serialize(stream, TOML.parse(sprint(TOML.print, table)))
    length(Markdown.html(page)) + length(deserialize(seekstart(stream)))
end

algebra() = sum(svdvals(rand(300, 300))) + sum(lu(sprand(2000, 2000, 0.002) + 5I) \ ones(2000))

println(documents() + algebra() + fetch(Threads.@spawn length(sort!([randstring(12) for _ in 1:500_000]))))
