//! An ordinary user of the `ort` crate. Usage: client MODEL TRACE_PREFIX
use ort::memory::MemoryInfo;
use ort::session::{RunOptions, Session};
use ort::value::{DynValueTypeMarker, Tensor};

fn main() -> ort::Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let environment = ort::init().build()?;
    println!("library {}", ort::info().replace('\n', " "));
    let mut session = Session::builder(&environment)?
        .with_intra_threads(2)?
        .with_profiling(&arguments[2])?
        .commit_from_file(&arguments[1])?;
    for port in session.inputs().iter().chain(session.outputs()) {
        println!("port {} {}", port.name(), port.dtype());
    }
    println!("licence {:?}", session.metadata()?.custom("licence"));

    let x = Tensor::from_array(([2, 4], (0..8).map(|i| i as f32 / 4.0).collect::<Vec<_>>()))?;
    let text = Tensor::from_string_array(([2], &["warp", "wëft"][..]))?;
    {
        let outputs = session.run(ort::inputs!["x" => &x, "text" => &text])?;
        for number in outputs["y"].try_extract_tensor::<f32>()?.1 {
            println!("y {number}");
        }
        println!("twice {:?}", outputs["twice"].try_extract_strings()?.1);
        for row in outputs["classes"].try_extract_sequence::<DynValueTypeMarker>()? {
            for (key, number) in row.try_extract_key_values::<i64, f32>()? {
                println!("class {key} {number}");
            }
        }
    }

    let mut binding = session.create_binding()?;
    binding.bind_input("x", &x)?;
    binding.bind_input("text", &text)?;
    binding.bind_output_to_device("y", &MemoryInfo::default())?;
    let first = session.run_binding(&binding)?["y"].try_extract_tensor::<f32>()?.1[0];
    println!("bound {first}");

    let options = RunOptions::new()?;
    options.terminate()?;
    let stopped = session.run_with_options(ort::inputs!["x" => &x, "text" => &text], &options);
    println!("stopped {:?}", stopped.err().map(|error| error.code()));
    let swapped = session.run(ort::inputs!["x" => &text, "text" => &x]);
    println!("swapped {:?}", swapped.err().map(|error| error.code()));
    println!("trace {}", session.end_profiling()?);
    Ok(())
}
