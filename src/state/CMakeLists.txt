target_sources(addgsi_core PRIVATE disk.c dynamo.c envelope.c file.c row.c store.c)
