target_sources(addgsi_core PRIVATE call.c client.c config.c credentials.c endpoint.c operation.c reply.c
  retry.c sigv4.c source.c source_metadata.c source_process.c source_static.c source_sts.c xml.c)
