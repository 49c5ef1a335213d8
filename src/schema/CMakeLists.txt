target_sources(addgsi_core PRIVATE description.c file.c rules.c table.c wanted.c wire.c
  syntax/evaluate.c syntax/hcl.c syntax/json.c syntax/load.c syntax/node.c syntax/yaml.c
  read/api.c read/choose.c read/cloudformation.c read/intrinsic.c read/reading.c read/serverless.c
  read/terraform.c read/terraform_source.c read/terraform_state.c read/workbench.c
  write/cloudformation.c write/export.c write/terraform.c)
