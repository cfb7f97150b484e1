// Node has this symbol from 20.4 on. Before that, compilers of `await using` look for the registered one.
(Symbol as { asyncDispose: symbol }).asyncDispose ??= Symbol.for("Symbol.asyncDispose");
