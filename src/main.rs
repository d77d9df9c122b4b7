fn main() -> std::process::ExitCode {
    kube_retain::run()
}
