// A function with a loop, a call and an inlined function, to be annotated. It is never run.
#include "tax.h"

__attribute__((noinline)) static long discount(long price) {
    return price > 100 ? price / 10 : 0;
}

__attribute__((noinline)) static long price_cart(const volatile long *prices, int count) {
    long total = 0;
    for (int item = 0; item < count; item++) {
        total += sales_tax(prices[item]); // the call that is inlined
        total -= discount(total);
    }
    return total;
}

int main(int count, char **words) {
    return price_cart((const long *)words, count) > 0;
}
