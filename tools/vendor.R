# Packs the Rust crates for offline installation: Rscript tools/vendor.R path/to/vendor.tar.xz

source("tools/crates.R")

# cargo wants a manifest for every crate in the lock file, but reads the code of only those it
# compiles. Licences stay.
prune_crate <- function(folder, compiled) {
  files <- list.files(folder, all.files = TRUE, no.. = TRUE)
  unused <- if (compiled) {
    grepl("^(\\.|tests$|examples$|ci$|Cargo\\.lock$|Cargo\\.toml\\.orig$)", files)
  } else {
    !grepl("^(Cargo\\.toml$|LICEN[CS]E)", files)
  }
  checksum_file <- file.path(folder, ".cargo-checksum.json")
  checksum <- jsonlite::read_json(checksum_file)$package
  unlink(file.path(folder, files[unused]), recursive = TRUE)
  # A crate's code may include these as its documentation, so they must exist.
  prose <- grep("^(CHANGE|RELEASES|COMPARE|DESIGN)", files[!unused], value = TRUE)
  file.create(file.path(folder, prose))
  writeLines(sprintf('{"files":{},"package":"%s"}', checksum), checksum_file)
  if (!compiled) {
    dir.create(file.path(folder, "src"))
    file.create(file.path(folder, "src", "lib.rs"))
  }
}

archive <- commandArgs(trailingOnly = TRUE)[[1]]
vendor <- file.path(tempdir(), "vendor")
invisible(cargo("vendor --quiet --versioned-dirs", shQuote(vendor)))

crates <- locked_crates()
folders <- file.path(vendor, paste0(crates$name, "-", crates$version))
invisible(Map(prune_crate, folders, crates$compiled))

Sys.setenv(XZ_OPT = "-9e")
status <- system2("tar", c("-cJf", shQuote(archive), "-C", shQuote(tempdir()), "vendor"))
quit(status = status)
