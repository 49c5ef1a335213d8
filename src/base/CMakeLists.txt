target_sources(addgsi_core PRIVATE buf.c error.c json.c memory.c task.c)
target_sources(addgsi_core PRIVATE nearest.c)
