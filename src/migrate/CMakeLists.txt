target_sources(addgsi_core PRIVATE schema.c)
