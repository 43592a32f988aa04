/* Refuses input that is for another processor. */
#pragma once

#include "arch/arch.h"
#include "base/fail.h"

/* Fails with RW_ERR_VERSION unless the ELF machine number is the one that this library was built
 * for. `origin` names the input. */
static inline rw_status rw_check_machine(const char *origin, uint16_t machine, rw_error *error)
{
    if (machine == RW_ARCH_MACHINE)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_VERSION, origin, RW_WHOLE_BODY,
                      "it is for another processor (ELF machine %u, not %d); use a rootwalk that "
                      "was built for that one",
                      machine, RW_ARCH_MACHINE);
}
