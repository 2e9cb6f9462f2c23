// The native method of Shapes.java. It works a little, and calls back.
#include <jni.h>

__attribute__((noinline)) static jlong churn(jlong value) {
    for (volatile int round = 0; round < 2000; round++) value ^= round;
    return value;
}

JNIEXPORT jlong JNICALL Java_shop_Shapes_viaC(JNIEnv *env, jclass shapes, jlong value) {
    static jmethodID method;
    if (!method) method = (*env)->GetStaticMethodID(env, shapes, "calledBack", "(J)J");
    return (*env)->CallStaticLongMethod(env, shapes, method, churn(value)) + 1;
}
