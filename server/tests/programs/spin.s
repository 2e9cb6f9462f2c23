// aarch64: waits for a flag, behind a barrier. It is never run.
    .text
    .global _start
    .type _start, %function
_start:
    bl wait_for_flag
    b _start
    .size _start, . - _start

    .type wait_for_flag, %function
wait_for_flag:
    mov x1, x0
1:  ldr w2, [x1]
    dmb ish
    cbz w2, 1b
    bl _start
    ret
    .size wait_for_flag, . - wait_for_flag
