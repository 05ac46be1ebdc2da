# Usage: cmake -D OUTPUT=FILE -P embed.cmake
# Joins the viewer's files into one page, as C++. The modules become one script, in the order in which they need each
# other; so each import stands on a line of its own, and no two modules may use one name.
set(script "")
foreach(module format dom data amounts sums address search branches chart paint flame details table lanes timeline waits heap
               choice controls main)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${module}.js text)
  string(REGEX REPLACE "\nimport [^\n]*" "" text "${text}")
  string(REGEX REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(READ ${CMAKE_CURRENT_LIST_DIR}/style.css style)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
string(REPLACE "<link rel=\"stylesheet\" href=\"style.css\">" "<style>\n${style}</style>" page "${page}")
string(REPLACE "<script type=\"module\" src=\"main.js\"></script>" ")page\", R\"page(\n<script type=\"module\">\n${script}</script>" page "${page}")
file(WRITE ${OUTPUT} "#include <array>\n#include <string_view>\nnamespace prof {\n"
                     "extern const std::array<std::string_view, 2> kViewerPage{R\"page(${page})page\"};\n}\n")
