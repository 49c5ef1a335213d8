target_sources(addgsi_core PRIVATE control.c control_capacity.c control_stream.c goal.c refusal.c)
