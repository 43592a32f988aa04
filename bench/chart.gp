# The README's chart, from the rows that bench/report.py puts in $scan. It has no background, and
# its colours are mid-tones, so that it reads on light pages and on dark ones.
set terminal svg size 760,340 font "sans-serif,13" noenhanced
ink = "#768390"
set title "Time to scan a stack frame, in nanoseconds" textcolor rgb ink font ",15"
unset border
set xtics nomirror scale 0 textcolor rgb ink
unset ytics
set xrange [-0.5:2.5]
set yrange [0:*]
set offsets 0, 0, graph 0.08, 0
set key below horizontal maxcolumns 3 Left reverse samplen 1 width -4 textcolor rgb ink

array names[5] = ["rootwalk, young roots", "rootwalk, all roots", "OCaml, minor collection", \
                  "Boehm GC, full collection", "bare frame-pointer walk"]
array colours[5] = ["#1f78e0", "#6cb0f5", "#e08a1e", "#b866c9", "#8b949e"]
bar = 0.17
set boxwidth bar * 0.9
set style fill solid noborder
plot for [i = 1:5] $scan using ($0 + (i - 3) * bar):i + 1 with boxes \
         linecolor rgb colours[i] title names[i], \
     for [i = 1:5] $scan using ($0 + (i - 3) * bar):i + 1:(sprintf("%.1f", column(i + 1))) \
         with labels offset 0, 0.6 textcolor rgb ink notitle, \
     $scan using 0:(0):xtic(1) with points pointsize 0 notitle
