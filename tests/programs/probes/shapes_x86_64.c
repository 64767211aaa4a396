/* Functions whose first or last bytes are awkward to replace, and a check of every register. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* No padding follows these, so a patch can borrow none. */
#define FUNCTION(name, body)                                                        \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ":\n" \
		".cfi_startproc\n" body "\n.cfi_endproc; .size " #name ", . - " #name)
#define PUSH(register) "push %" #register "; .cfi_adjust_cfa_offset 8;"
#define POP(register) "pop %" #register "; .cfi_adjust_cfa_offset -8;"

long counter = 40;

long loop_at_entry(long n, long sum);
FUNCTION(loop_at_entry, "1: add %rdi, %rsi; dec %rdi; jnz 1b; mov %rsi, %rax; ret");

long relative(void);
FUNCTION(relative, "endbr64; addq $1, counter(%rip); mov counter(%rip), %rax; ret");

long shared_return(long n);
FUNCTION(shared_return, "mov $1, %eax; test %rdi, %rdi; jz 1f; js 1f; lea 5(%rdi), %rax; 1: ret");

long call_at_once(void);
FUNCTION(call_at_once, PUSH(rbx) "call relative; add $1000, %rax;" POP(rbx) "ret");

long short_ending(long n);
FUNCTION(short_ending,
	 PUSH(rbx) "mov %rdi, %rbx; add $1000, %rdi; call shared_return;" POP(rbx) "ret");

long conditional_tail(long n);
FUNCTION(conditional_tail, "test %rdi, %rdi; jnz shared_return; mov $-1, %rax; ret");

long red_zone(long n);
FUNCTION(red_zone, "mov %rdi, -8(%rsp); jmp reads_red_zone");
FUNCTION(reads_red_zone, "mov -8(%rsp), %rax; ret");

void too_small(void);
FUNCTION(too_small, "ret");

long holds_data(void);
FUNCTION(holds_data, "mov 1f(%rip), %rax; ret; 1: .quad 0xc3c3c3c3c3");

/* Only a computed jump leads to the last instruction, which so looks as if it could be moved. */
long own_label(long n);
FUNCTION(own_label, "lea 1f(%rip), %rdx; mov $7, %eax; test %rdi, %rdi; jz 2f; jmp *%rdx;"
		    "2: add $1000, %eax; 1: ret");

long odd_table(long n);
FUNCTION(odd_table, "lea 3f(%rip), %rcx; movzbl (%rcx, %rdi), %edx; mov $7, %eax;"
		    "lea odd_table(%rip), %rcx; add %rcx, %rdx; jmp *%rdx;"
		    "2: add $1000, %eax; 1: ret;"
		    ".pushsection .rodata; 3: .byte 2b - odd_table, 1b - odd_table; .popsection");

/* A coroutine's switch, written by hand. */
void switch_stacks(void **save, void *load);
FUNCTION(switch_stacks,
	 PUSH(rbp) PUSH(rbx) "mov %rsp, (%rdi); mov %rsi, %rsp;" POP(rbx) POP(rbp) "ret");

FUNCTION(touches_nothing, "nopl 0(%rax, %rax); nop; nop; ret");

struct registers {
	uint64_t scratch[9];
	uint64_t flags;
	char vectors[16][32];
};

/* Loads every register that a call may change, calls, and stores them again. */
void across_call(const struct registers *in, struct registers *out);
#define EACH_VECTOR(line) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" line "; .endr;"
#define EACH_SCRATCH(line) \
	".set at, 0; .irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11;" line "; .set at, at + 8; .endr;"
/* clang-format off */
FUNCTION(across_call,
	PUSH(rbx) PUSH(rbp) "mov %rdi, %rbx; mov %rsi, %rbp;"
	EACH_VECTOR("vmovdqu 80 + 32 * \\n(%rbx), %ymm\\n")
	EACH_SCRATCH("mov at(%rbx), %\\r")
	"pushq 72(%rbx); popfq; call touches_nothing; pushfq; popq 72(%rbp);"
	EACH_SCRATCH("mov %\\r, at(%rbp)")
	EACH_VECTOR("vmovdqu %ymm\\n, 80 + 32 * \\n(%rbp)")
	"vzeroupper;" POP(rbp) POP(rbx) "ret");
/* clang-format on */

/* The hook calls this on its slowest path. libc's own may use the vector registers too. */
int pthread_setspecific(pthread_key_t key, const void *value)
{
	(void)key;
	(void)value;
	__asm__ volatile("vzeroall");
	return 0;
}

/* In a new thread, and over many chunks. In a new process, the first call takes the slowest path.
 */
static void *check_registers(void *intact)
{
	const uint64_t arithmetic = 0x8d5;
	struct registers in, out;
	for (size_t i = 0; i < sizeof(in); i++)
		((unsigned char *)&in)[i] = i * 7 + 1;
	pid_t child = -1;
	for (uint64_t round = 0; round < 10000; round++) {
		in.flags = round & arithmetic;
		if (round == 9999)
			child = fork();
		across_call(&in, &out);
		out.flags &= arithmetic;
		*(int *)intact &= memcmp(&in, &out, sizeof(in)) == 0;
	}
	if (!child)
		_exit(!*(int *)intact);
	int status = -1;
	waitpid(child, &status, 0);
	*(int *)intact &= status == 0;
	return NULL;
}

static void *main_stack, *other_stack;

static void coroutine(void)
{
	for (;; counter += 100)
		switch_stacks(&other_stack, main_stack);
}

int main(void)
{
	printf("%ld\n", loop_at_entry(10, 0));
	printf("%ld\n", relative());
	printf("%ld\n", call_at_once());
	for (long n = -1; n <= 1; n++)
		printf("%ld %ld %ld\n", shared_return(n), short_ending(n), conditional_tail(n));
	printf("%ld %lx\n", red_zone(12), holds_data());
	printf("%ld %ld %ld %ld\n", own_label(0), own_label(1), odd_table(0), odd_table(1));
	too_small();

	static _Alignas(16) void *stack[2048];
	stack[2046] = coroutine;
	other_stack = &stack[2044];
	for (int i = 0; i < 3; i++)
		switch_stacks(&main_stack, other_stack);
	printf("%ld\n", counter);

	int intact = 1;
	pthread_t thread;
	pthread_create(&thread, NULL, check_registers, &intact);
	pthread_join(thread, NULL);
	printf("registers intact %d\n", intact);
	return 0;
}
