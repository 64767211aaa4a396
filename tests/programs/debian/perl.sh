#!/bin/sh
perl - <<'END'
use threads;
use threads::shared;
my $sum :shared = 0;
$_->join for map { threads->create(sub { for (1..5000) { lock $sum; $sum += $_ } }) } 1..3;
print "$sum\n", `echo child`;
$SIG{ALRM} = sub { die "alarm\n" };
eval { kill ALRM => $$; sleep 10 };
print $@;
END
