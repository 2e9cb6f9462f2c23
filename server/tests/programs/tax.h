__attribute__((always_inline)) static inline long sales_tax(long price) {
    return price * 1077; // the line that multiplies
}
