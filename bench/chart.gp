# The README's chart, from the rows that bench/report.py puts in $compiled. It has no background,
# and its colours are mid-tones, so that it reads on light pages and on dark ones.
set terminal svg size 760,340 font "sans-serif,13" noenhanced
ink = "#768390"
set title "A minor collection, in nanoseconds for each stack frame" textcolor rgb ink font ",15"
unset border
set xtics ("no references young" 0, "a tenth young" 1, "all young" 2) \
    nomirror scale 0 textcolor rgb ink
unset ytics
set xrange [-0.5:2.5]
set yrange [0:*]
set offsets 0, 0, graph 0.08, 0
set key below vertical maxrows 2 Left reverse samplen 1 width -4 textcolor rgb ink

array names[4] = ["rootwalk, llc's defaults", "rootwalk, frame pointers", \
                  "rootwalk, those and register roots", "OCaml"]
array colours[4] = ["#1f78e0", "#6cb0f5", "#2aa198", "#e08a1e"]
bar = 0.2
set boxwidth bar * 0.9
set style fill solid noborder
plot for [i = 1:4] $compiled using ($0 + (i - 2.5) * bar):i with boxes \
         linecolor rgb colours[i] title names[i], \
     for [i = 1:4] $compiled using ($0 + (i - 2.5) * bar):i:(sprintf("%.1f", column(i))) \
         with labels offset 0, 0.6 textcolor rgb ink notitle
