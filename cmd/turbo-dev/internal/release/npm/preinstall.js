// Windows cannot run the launcher, which is a shell script, so there the binary
// takes its place. This must happen before npm writes its own .cmd and .ps1
// files for the command, and so not in postinstall. Other systems need nothing.
if (process.platform === "win32") {
  require("fs").copyFileSync(
    require.resolve(`opencode-turbo-windows-${process.arch}/bin/opencode-turbo.exe`),
    require("path").join(__dirname, "bin", "opencode-turbo.exe"),
  );
}
