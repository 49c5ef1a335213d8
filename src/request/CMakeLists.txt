target_sources(addgsi_core PRIVATE change.c command_line.c commands.c finish.c options.c parse.c request.c value.c)
