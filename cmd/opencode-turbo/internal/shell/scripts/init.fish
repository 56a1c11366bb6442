# opencode-turbo for fish. In ~/.config/fish/config.fish:  opencode-turbo turbo init fish | source
# This is not `alias`, which would complete opencode as opencode-turbo: below it is the other way round.
function opencode --description 'alias opencode=opencode-turbo'
    opencode-turbo $argv
end

set -g __opencode_turbo_commands \
#SUBCOMMANDS

function __opencode_turbo_complete
    set -l words (commandline -opc)
    for row in $__opencode_turbo_commands
        set -l fields (string split -m 2 : $row)
        if test (count $words) -eq 2
            printf '%s\t%s\n' $fields[1] $fields[3]
        else if test "$words[3]" = $fields[1]
            string split -n ' ' -- $fields[2]
        end
    end
end

# Loads OpenCode's completion. It comes too late for the Tab that loads it, so that one is asked again.
function __opencode_turbo_load
    set -q __opencode_turbo_loaded; and return
    set -g __opencode_turbo_loaded
    command opencode-turbo turbo init fish --opencode 2>/dev/null | source
    complete -C (commandline -cp)
end

complete -c opencode -n 'not contains -- turbo (commandline -opc)[2]' -a '(__opencode_turbo_load)'
complete -c opencode -n 'test (count (commandline -opc)) -eq 1' -a turbo -d 'The commands of opencode-turbo'
complete -c opencode -n 'contains -- turbo (commandline -opc)[2]' -f -a '(__opencode_turbo_complete)'
complete -c opencode-turbo --wraps opencode
