/* The release that these headers belong to. */
#ifndef ROOTWALK_VERSION_H
#define ROOTWALK_VERSION_H

#define RW_VERSION "0.1.0"
#define RW_VERSION_MAJOR 0
#define RW_VERSION_MINOR 1
#define RW_VERSION_PATCH 0

#endif
