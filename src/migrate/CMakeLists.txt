target_sources(addgsi_core PRIVATE schema.c)
target_sources(addgsi_core PRIVATE derive.c inspect.c proposal.c)
target_sources(addgsi_core PRIVATE in_place.c in_place_report.c cancel_index.c)
