// An add-on that works, and then calls back, with other things than a frame pointer in that register.

#include <stddef.h>

// Node-API is stable, so these need no headers.
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **receiver, void **data);
int napi_call_function(void *env, void *receiver, void *function, size_t count, void **arguments, void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*)(void *, void *), void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

__attribute__((noinline)) void grind(void) {
    for (int count = 0; count < 3000000; count++) __asm__ volatile("mov $7, %%ebp" ::: "rbp");
}

void *crunch(void *env, void *info) {
    size_t count = 1;
    void *callback, *receiver, *result;
    napi_get_cb_info(env, info, &count, &callback, &receiver, NULL);
    grind();
    __asm__ volatile("mov $7, %%ebp" ::: "rbp");
    napi_call_function(env, receiver, callback, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports) {
    void *function;
    napi_create_function(env, "crunch", 6, crunch, NULL, &function);
    napi_set_named_property(env, exports, "crunch", function);
    return exports;
}
