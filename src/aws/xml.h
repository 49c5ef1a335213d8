/* The flat XML documents that STS, and some errors, come in. */
#ifndef GSI_AWS_XML_H
#define GSI_AWS_XML_H

#include "base/json.h"

/* A new object that maps each element's name to the text of the first element so named, and "/" to the root's
 * name. NULL if the text is not XML, or has a DOCTYPE, as web pages do and AWS's replies do not. */
json_t *gsi_xml_flatten(struct gsi_span text);

#endif
