target_sources(addgsi_core PRIVATE schema.c)
target_sources(addgsi_core PRIVATE derive.c inspect.c proposal.c)
