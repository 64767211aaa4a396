/* The names by which both ends know a message of MPI, and all ranks a collective. They
 * are hashes. */
#pragma once

#include <stdint.h>

static inline uint64_t key_mix(uint64_t key, uint64_t value)
{
	key = (key ^ value) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 32) * 0xd6e8feb86659fd93 + 1;
}

static inline uint64_t collective_key(uint64_t communicator, uint64_t sequence)
{
	return key_mix(key_mix(1, communicator), sequence);
}

/* `event` is the cells of an mpi.send, mpi.sent or mpi.receive. */
#define message_key(sender, receiver, event)                                              \
	key_mix(key_mix(key_mix(collective_key((event)->communicator, (event)->sequence), \
				(sender)),                                                \
			(receiver)),                                                      \
		(event)->tag)
