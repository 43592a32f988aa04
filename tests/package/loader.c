/* Loads a shared object with lazy binding, and runs the `main` in it. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_LAZY);
    int (*start)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "main") : NULL;
    if (!start)
        errx(1, "%s", dlerror());
    return start(argc - 1, argv + 1);
}
