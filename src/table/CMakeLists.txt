target_sources(addgsi_core PRIVATE control.c control_capacity.c control_index.c control_stream.c errands.c goal.c
  metrics.c policy.c refusal.c replicas.c scaling.c setting.c setting_table.c settings.c)
