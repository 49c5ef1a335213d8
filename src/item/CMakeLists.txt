target_sources(addgsi_core PRIVATE derivation.c deriver.c item.c key.c number.c reader.c skim.c text.c watch.c)
