#include "completions.h"

#include <addgsi/request.h>
#include <string.h>

static void put_choices(FILE *out, const struct gsi_option_info *option)
{
    for (const char *at = option->value; *at; at++)
        fputc(*at == '|' ? ' ' : *at, out);
}

/* Writes the first sentence of `text` inside single quotes, with a backslash before each of `special`. */
static void put_brief(FILE *out, const char *text, const char *special)
{
    for (; *text && strncmp(text, ". ", 2) != 0 && strncmp(text, " (", 2) != 0; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void put_command_names(FILE *out, const char *separator)
{
    for (size_t i = 0; gsi_command_at(i); i++)
        fprintf(out, "%s%s", i ? separator : "", gsi_command_at(i)->name);
}

static void put_bash_command(FILE *out, const struct gsi_command_info *command)
{
    const struct gsi_option_info *option;
    fprintf(out, "    %s)\n        case $previous in\n", command->name);
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        if (!option->value || !gsi_command_takes(command, option))
            continue;
        fprintf(out, "        --%s", option->name);
        if (option->letter)
            fprintf(out, " | -%c", option->letter);
        if (option->is_choice) {
            fputs(") offers='", out);
            put_choices(out, option);
            fputs("' ;;\n", out);
        } else {
            fputs(option->is_path ? ") compopt -o default 2>/dev/null ;;\n" : ") ;;\n", out);
        }
    }
    fputs("        *) offers='--help", out);
    for (size_t i = 0; (option = gsi_option_at(i)); i++)
        if (gsi_command_takes(command, option))
            fprintf(out, " --%s", option->name);
    fputs("' ;;\n        esac\n        ;;\n", out);
}

void cli_complete_bash(FILE *out)
{
    fputs("# shellcheck shell=bash\n"
          "_add_gsi() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command='' offers='' word\n"
          "    [[ $current == = ]] && current=\n"
          "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
          "        case $word in ",
          out);
    put_command_names(out, " | ");
    fputs(") command=${command:-$word} ;; esac\n    done\n    case $command in\n", out);
    for (size_t i = 0; gsi_command_at(i); i++)
        put_bash_command(out, gsi_command_at(i));
    fputs("    *) offers='", out);
    put_command_names(out, " ");
    fputs(" --help --version' ;;\n"
          "    esac\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$current\")\n"
          "}\n"
          "complete -F _add_gsi add-gsi\n",
          out);
}

static void put_zsh_option(FILE *out, const struct gsi_option_info *option, const char *spelling)
{
    fprintf(out, " \\\n        '%s%s[", option->repeatable ? "*" : "", spelling);
    put_brief(out, option->help, "[]\\");
    fputc(']', out);
    if (option->value) {
        fputc(':', out);
        put_brief(out, option->value, ":");
        fputs(option->is_choice ? ":(" : option->is_path ? ":_files" : ": ", out);
    }
    if (option->value && option->is_choice) {
        put_choices(out, option);
        fputc(')', out);
    }
    fputc('\'', out);
}

void cli_complete_zsh(FILE *out)
{
    const struct gsi_command_info *command;
    const struct gsi_option_info *option;
    fputs("#compdef add-gsi\n\nif ((CURRENT == 2)); then\n    local -a names=(\n", out);
    for (size_t i = 0; (command = gsi_command_at(i)); i++) {
        fprintf(out, "        '%s:", command->name);
        put_brief(out, command->summary, "");
        fputs("'\n", out);
    }
    fputs("    )\n    _describe command names\n    return\nfi\n"
          "shift words\n((CURRENT--))\ncase $words[1] in\n",
          out);
    for (size_t i = 0; (command = gsi_command_at(i)); i++) {
        fprintf(out, "%s)\n    _arguments '--help[Show examples and options]' '*:table: '", command->name);
        for (size_t j = 0; (option = gsi_option_at(j)); j++) {
            if (!gsi_command_takes(command, option))
                continue;
            char spelling[64];
            snprintf(spelling, sizeof spelling, "--%s%s", option->name, option->value ? "=" : "");
            put_zsh_option(out, option, spelling);
            if (option->letter)
                put_zsh_option(out, option, (const char[]){'-', option->letter, '\0'});
        }
        fputs("\n    ;;\n", out);
    }
    fputs("esac\n", out);
}

void cli_complete_fish(FILE *out)
{
    const struct gsi_command_info *command;
    const struct gsi_option_info *option;
    fputs("complete -c add-gsi -f -l help -d 'Show examples and options'\ncomplete -c add-gsi -f\n", out);
    for (size_t i = 0; (command = gsi_command_at(i)); i++) {
        fprintf(out, "complete -c add-gsi -n __fish_use_subcommand -a %s -d '", command->name);
        put_brief(out, command->summary, "\\");
        fputs("'\n", out);
    }
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        fputs("complete -c add-gsi -n '__fish_seen_subcommand_from", out);
        for (size_t j = 0; (command = gsi_command_at(j)); j++)
            if (gsi_command_takes(command, option))
                fprintf(out, " %s", command->name);
        fprintf(out, "' -l %s%s", option->name, option->is_path ? " -r -F" : option->value ? " -x" : "");
        if (option->letter)
            fprintf(out, " -s %c", option->letter);
        if (option->value && option->is_choice) {
            fputs(" -a '", out);
            put_choices(out, option);
            fputc('\'', out);
        }
        fputs(" -d '", out);
        put_brief(out, option->help, "\\");
        fputs("'\n", out);
    }
}
