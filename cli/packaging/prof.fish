# fish completion for prof. The commands and options come from its help.

function __prof_commands
    set -l words (commandline -opc)
    $words[1] --help | string replace -rf '^  ([a-z]+) +' '$1'\t
end

function __prof_arguments
    set -l words (commandline -opc)
    if set -l dashes (contains -i -- -- $words)
        set -e words[1..$dashes]
        complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
    else if contains -- $words[-1] -p --pid
        __fish_complete_pids
    else if string match -q -- '-*' (commandline -ct)
        $words[1] $words[2] --help 2>/dev/null | string replace -rf '^  (?:-., |    )(--[a-z-]+)(?: [A-Z]\S*)? +' '$1'\t
    end
end

complete -c prof -n 'test (count (commandline -opc)) = 1' -f -a '(__prof_commands)'
complete -c prof -n 'test (count (commandline -opc)) -gt 1' -a '(__prof_arguments)'
