#!/usr/bin/python3
"""Writes the man page or a shell's completions from a binary's --help, so that they cannot drift from it.

    from_help.py BINARY man|bash|zsh|fish
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A flag's line; a long name pushes the description onto the next one.
FLAG = re.compile(r"^  (?:-(\w), |    )--([\w-]+)(?: (\S+))?(?: {2,}|\n +)(\S.*)$", re.MULTILINE)
CONTEXTS = "kubectl config get-contexts -o name 2>/dev/null"


@dataclass
class Flag:
    letter: str
    name: str
    placeholder: str
    help: str

    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    def choices(self) -> list[str]:
        """The words of a description that is nothing but "a (default), b or c"."""
        listed = self.help.replace(" (default)", "")
        return re.split(", | or ", listed) if re.fullmatch(r"(\w+, )*\w+ or \w+", listed) else []

    def takes_path(self) -> bool:
        return self.placeholder in ("FILE", "DIR", "PATH")

    def takes_context(self) -> bool:
        return self.name.endswith("context")


@dataclass
class Command:
    name: str
    summary: str
    description: str
    synopsis: str
    examples: str
    flags: list[Flag]


def output(*argv: str) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def read_command(binary: str, name: str, summary: str) -> Command:
    if name == "version":
        return Command(name, summary, summary + ".", "  gleaner version", "", [])
    text = output(binary, name, "--help")
    description, synopsis, examples, flags = re.split(r"\n\n(?:Usage|Examples|Flags):\n", text)
    return Command(name, summary, description, synopsis, examples, [Flag(*parts) for parts in FLAG.findall(flags)])


def read_commands(binary: str) -> list[Command]:
    listing = output(binary, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return [read_command(binary, *line.split(maxsplit=1)) for line in listing.splitlines()]


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE).replace("\n\n", "\n.PP\n")


def man_section(command: Command) -> list[str]:
    lines = [f".SS {command.name}", ".EX", roff(command.synopsis.strip()), ".EE", ".PP", roff(command.description)]
    for flag in command.flags:
        if flag.name != "help":
            names = ", ".join(rf"\fB{roff(spelling)}\fR" for spelling in flag.spellings())
            lines += [".TP", names + (rf" \fI{roff(flag.placeholder)}\fR" if flag.placeholder else ""), roff(flag.help)]
    if command.examples:
        lines += [".PP", "Examples:", ".PP", ".EX", roff(command.examples), ".EE"]
    return lines


def man(binary: str, commands: list[Command]) -> list[str]:
    page = Path(__file__).with_name("gleaner.1.in").read_text().replace("@VERSION@", output(binary, "version").strip())
    return [page.replace("@COMMANDS@", "\n".join(line for each in commands for line in man_section(each))).rstrip()]


def bash_values(flag: Flag) -> str:
    if flag.choices():
        return f'words="{" ".join(flag.choices())}"'
    if flag.takes_context():
        return f"words=$({CONTEXTS})"
    return "return" if flag.takes_path() else "compopt +o default 2>/dev/null; return"


def bash(_: str, commands: list[Command]) -> list[str]:
    lines = ["# shellcheck shell=bash", "_gleaner() {",
             "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words",
             "    # Bash splits --flag=value into three words.",
             "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}",
             "    [[ $word != = ]] || word=",
             '    case "${COMP_WORDS[*]:1:(COMP_CWORD > 1)} $before" in',
             f'    " "* | "help help") words="{" ".join(command.name for command in commands)}" ;;',
             "    run*) [[ $word == -* || $before == --config ]] || "
             '{ mapfile -t COMPREPLY < <(compgen -c -- "$word"); return; } ;;&']
    for command in commands:
        for flag in command.flags:
            if flag.placeholder:
                pattern = " | ".join(f'"{command.name} {spelling}"' for spelling in flag.spellings())
                lines.append(f"    {pattern}) {bash_values(flag)} ;;")
        lines.append(f'    "{command.name} "*) words="{" ".join("--" + flag.name for flag in command.flags)}" ;;')
    return lines + ["    esac", '    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")', "}",
                    "complete -o default -F _gleaner gleaner"]


def zsh_spec(flag: Flag, spelling: str) -> str:
    text = re.sub(r"([][\\])", r"\\\1", flag.help)
    if not flag.placeholder:
        return shlex.quote(f"{spelling}[{text}]")
    action = (f"({' '.join(flag.choices())})" if flag.choices() else "_files" if flag.takes_path() else
              f"{{compadd -- $({CONTEXTS})}}" if flag.takes_context() else " ")
    joined = "=" if spelling.startswith("--") else "+"
    return shlex.quote(f"*{spelling}{joined}[{text}]:{flag.name}:{action}")


def zsh(_: str, commands: list[Command]) -> list[str]:
    listing = " ".join(shlex.quote(f"{command.name}:{command.summary}") for command in commands)
    lines = ["#compdef gleaner", f"local -a subcommands=({listing})",
             "if ((CURRENT == 2)); then _describe command subcommands; return; fi",
             "shift words; ((CURRENT--))", "case $words[1] in"]
    for command in commands:
        specs = [zsh_spec(flag, spelling) for flag in command.flags for spelling in flag.spellings()]
        specs += ["'*::command:_normal'"] * (command.name == "run")
        if specs:
            lines.append(f"{command.name}) _arguments -S " + " \\\n    ".join(specs) + " ;;")
    return lines + ["esac"]


def fish_values(flag: Flag) -> list[str]:
    if flag.choices() or flag.takes_context():
        return ["-x", "-a", " ".join(flag.choices()) or f"({CONTEXTS})"]
    return ["-r", "-F"] if flag.takes_path() else ["-x"] if flag.placeholder else []


def fish(_: str, commands: list[Command]) -> list[str]:
    rules = [["-f"], ["-n", "__fish_seen_subcommand_from run", "-a", "(__fish_complete_subcommand --fcs-skip=2)"]]
    for command in commands:
        rules.append(["-n", "__fish_use_subcommand", "-a", command.name, "-d", command.summary])
        for flag in command.flags:
            rules.append(["-n", f"__fish_seen_subcommand_from {command.name}", "-l", flag.name, "-d", flag.help,
                          *["-s", flag.letter] * bool(flag.letter), *fish_values(flag)])
    return [shlex.join(["complete", "-c", "gleaner", *rule]) for rule in rules]


def main() -> None:
    writers = {"man": man, "bash": bash, "zsh": zsh, "fish": fish}
    if len(sys.argv) != 3 or sys.argv[2] not in writers:
        sys.exit(__doc__)
    binary = str(Path(sys.argv[1]).resolve())
    print("\n".join(writers[sys.argv[2]](binary, read_commands(binary))))


if __name__ == "__main__":
    main()
