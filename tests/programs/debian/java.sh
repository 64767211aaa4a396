#!/bin/sh
cat >Sum.java <<'END'
import java.util.stream.LongStream;

class Sum {
	public static void main(String[] arguments) throws Exception {
		System.out.println(LongStream.range(0, 5_000_000).parallel().boxed().reduce(0L, Long::sum));
		System.gc();
		System.out.println(new ProcessBuilder("false").start().waitFor());
		try {
			down();
		} catch (StackOverflowError error) {
			System.out.println("overflow");
		}
	}

	static int down() {
		return down() + 1;
	}
}
END
java -XX:-UsePerfData Sum.java
