target_sources(addgsi_core PRIVATE description.c rules.c table.c wanted.c wire.c)
