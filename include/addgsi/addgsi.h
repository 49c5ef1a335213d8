/* add-gsi as a library: build a request, start a run on your libuv loop, and listen to its events. */
#ifndef ADDGSI_ADDGSI_H
#define ADDGSI_ADDGSI_H

#include <uv.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <addgsi/error.h>
#include <addgsi/request.h>
#include <addgsi/run.h>

#ifdef __cplusplus
}
#endif

#endif
